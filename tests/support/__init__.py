"""What the tests share: libraries, layouts, cells and residuals."""
