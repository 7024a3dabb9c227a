"""A model is a folder of ONNX networks, a stage classifier and a card."""
