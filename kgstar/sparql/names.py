"""The IRIs that a rewritten query and the engine that runs it agree on."""

REIFIES = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#reifies>"

# Functions, which `Quotations` provides.
REIFIED = "<urn:kgstar:function:reified>"
REIFIER = "<urn:kgstar:function:reifier>"
COMPARABLE = "<urn:kgstar:function:comparable>"

# Marks a node of a CONSTRUCT template that only stands for a variable's quoted triple.
PLACEHOLDER = "<urn:kgstar:placeholder>"
