"""Runs over files and folders: find the inputs, plan every output's name, transcribe here or on Ray, and write."""
