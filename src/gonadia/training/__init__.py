"""Train a model on a lab's labels. Only this package and `recipes` import torch."""
