python stored.py
