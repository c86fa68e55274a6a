"""What an ID is: layouts, parsing and decoding. Nothing here issues one or imports Django."""
