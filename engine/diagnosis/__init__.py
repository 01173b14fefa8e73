"""Rule-based diagnosis of failed runs. See docs/diagnosis.md."""

from .finding import Fault, Finding, Remedy
from .runner import diagnose

__all__ = ["Fault", "Finding", "Remedy", "diagnose"]
