"""People over time, in metres, from one camera or several."""
