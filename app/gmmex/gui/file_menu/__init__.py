"""The File menu: opening, watching, importing into and exporting from a project."""
