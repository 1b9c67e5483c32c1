"""NumPy's methods and properties, with its signatures and result dtypes. Every Array gets them."""
