"""Figures for a journal. Each is drawn from one table, and Matplotlib is loaded only to draw one."""
