"""What all experiments share: trials under one budget, intervals and reports."""
