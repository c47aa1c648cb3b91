"""The sections of the HTML report, each a function from `ReportEvidence` to blocks of the page."""
