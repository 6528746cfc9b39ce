"""Images, captions and concepts as SYMBOL reads them."""
