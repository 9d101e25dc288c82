"""AppTest runs a script, and app.py only defines an application."""

from app import main

main()
