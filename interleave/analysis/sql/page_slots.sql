-- The pages of a multileave that have slots to be worked out.

SELECT * FROM unread JOIN (SELECT place, list(slot) AS slots FROM new_slots GROUP BY place) USING (place);
