python trees.py
