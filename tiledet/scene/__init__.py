"""The camera, the room, and the floor's division into tiles."""
