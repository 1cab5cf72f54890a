"""Inspection: how far each tile of a part lies from the tiles of parts known to be good."""
