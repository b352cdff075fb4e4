python nanoaod.py . 10000
