"""The fault campaign. CI runs its short form; scripts/faults runs the long one."""
