"""Tables in text, Excel and Parquet files, as columns with names and units."""
