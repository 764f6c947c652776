-- What step 2 keeps from one report to the next. It goes by a file's checksum, as the file's number may change.

-- Each impression. Its `context` is JSON, which is far quicker to sort and join than a map.
CREATE TEMP TABLE shapes (
    place BIGINT, key UINTEGER, context VARCHAR, supply VARCHAR, size INTEGER, contested BOOLEAN, fingerprint USMALLINT,
    exposure VARCHAR
);
-- Where an event's item stood, if it was shown, and the slot that the event could go to.
CREATE TEMP TABLE finds (place BIGINT, item VARCHAR, reported SMALLINT, position SMALLINT, slot SMALLINT);
-- Those slots, for each `meeting` of two of the page's rankings.
CREATE TEMP TABLE slots (
    place BIGINT, slot SMALLINT, meeting TINYINT, team TINYINT, contested BOOLEAN,
    rank_a SMALLINT, rank_b SMALLINT, rival_a SMALLINT, rival_b SMALLINT, lone TINYINT
);
-- The pages with the lowest keys, whole.
CREATE TEMP TABLE sampled (place BIGINT, record VARCHAR);

{% for table in earlier %}
INSERT INTO {{ table }} BY NAME
SELECT place_of(files.number, row) AS place, kept.* EXCLUDE (checksum, row)
FROM kept_{{ table }} AS kept
JOIN files USING (checksum);
{% endfor %}
