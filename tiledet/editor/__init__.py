"""The scene editor's page and its server."""
