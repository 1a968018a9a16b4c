"""The Hugging Face hub: downloads, and what its cache holds."""
