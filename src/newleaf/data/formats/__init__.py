"""One module for each format. A reader yields rows in the native form, and tells its `Intake` what else it met."""
