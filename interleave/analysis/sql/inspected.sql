-- The slots of one page that have events.

SELECT metric, slot, credit, net, time FROM earned WHERE page = $place AND credit > 0 AND metric < $metrics ORDER BY ALL;
