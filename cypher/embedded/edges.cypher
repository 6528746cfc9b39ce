// The edges of one relationship type. Types that differ only in case share a table.
CREATE REL TABLE IF NOT EXISTS $type(FROM Concept TO Concept, relation STRING, weight DOUBLE, load INT32);
COPY $type FROM $file;
CHECKPOINT
