"""The HTTP server: predictions, a stand-in for Rasa's NLU server, and the review page."""
