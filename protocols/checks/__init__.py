"""What code checks in a draft, quotations included."""
