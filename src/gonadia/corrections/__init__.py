"""The audit trail of corrections, and the calls as corrected. The model's own calls never change."""
