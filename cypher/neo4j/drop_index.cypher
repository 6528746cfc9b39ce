// A plain index on the same property would stand in the way of the constraint.
DROP INDEX concept_name IF EXISTS
