"""report.html: what each kind of result says, and the page that shows it."""
