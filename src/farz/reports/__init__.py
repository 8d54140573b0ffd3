"""What the HTML reports of the audit and the comparison share."""
