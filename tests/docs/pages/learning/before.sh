python bdt.py
