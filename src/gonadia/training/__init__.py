"""Recipes for the shipped models. The only package that imports torch."""
