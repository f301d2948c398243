"""Active-learning segmentation and zero-shot animal tracking for marine imagery."""

__version__ = "0.1.0"
