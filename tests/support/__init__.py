"""What the tests share: libraries, backends, layouts, cells and residuals."""
