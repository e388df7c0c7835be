"""An evaluation as sections of tables and plots, and those as text or HTML."""
