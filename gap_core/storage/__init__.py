"""What designgap stores: a schema and a version for each artefact, and the migrations from earlier versions.

A stored key is written out in a schema here, and never follows from the name of a class or a field.
"""
