"""The review page, the SPARQL endpoint and the JSON API."""
