"""What `import nextleg` offers: start, steer, amend, adopt and apply a run, and review a document."""
