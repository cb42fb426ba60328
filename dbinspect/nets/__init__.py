"""Nets and solvers: what they read, and the shapes that flow from it."""
