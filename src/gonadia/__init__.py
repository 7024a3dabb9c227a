"""Stage the estrous and spermatogenic cycles from microscope images."""

import os

__version__ = "0.4.0"

# ONNX Runtime reads this when it is first imported, and reports usage over the network without it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
