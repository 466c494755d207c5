"""The HTTP API and the page. They know nothing of Ray or torch."""
