"""Lessons: sequences of experiments with notes and goals, their serialisation and grading."""
