"""Attaching a spreadsheet's columns to indexed files."""
