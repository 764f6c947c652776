"""The words and figures that a report holds. The analysis writes them, and `render` lays them out."""
