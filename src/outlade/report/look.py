"""The measures and colours of a report."""

from outlade.typeset.lines import Colour

# In points.
MARGIN = 40
TOP_MARGIN = 52
BOTTOM_MARGIN = 50
SMALL_SIZE = 7.5

# In thousandths of the table's font size, and multiples of ten, as rows are placed in hundredths.
PADDING = 550
LEADING = 1350
ROW_PADDING = 460
BASELINE = 1270
"""From the top of a row down to its first baseline."""

INK: Colour = (0.08, 0.1, 0.13)
MUTED: Colour = (0.36, 0.4, 0.45)
FAINT: Colour = (0.55, 0.58, 0.62)
ACCENT: Colour = (0.1, 0.21, 0.36)
RULE: Colour = (0.76, 0.79, 0.83)
HEADER_BAND: Colour = (0.89, 0.92, 0.95)
STRIPE: Colour = (0.95, 0.96, 0.975)

NULL_MARK = "–"
