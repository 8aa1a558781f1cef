"""The engine on block files, which the executors map into memory."""
