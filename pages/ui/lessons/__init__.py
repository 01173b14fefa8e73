"""The lesson UI: the viewer, the editor and grading."""
