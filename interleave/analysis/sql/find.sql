-- The impression with this id that counts.

SELECT min(place) FROM impressions WHERE id = $id;
