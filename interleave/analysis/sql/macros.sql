-- Definitions that several steps share.

-- A unit's credit for B and for either side, and the fields of `stats.Sums` over units.
CREATE TEMP MACRO for_b(credit) AS sum(greatest(credit, 0));
CREATE TEMP MACRO for_either(credit) AS coalesce(sum(abs(credit)), 0);
CREATE TEMP MACRO sums(b, t) AS [count_if(t > 0)::DOUBLE, sum(b), sum(t), sum(b * b), sum(b * t), sum(t * t)];

-- `time // seconds` would not round a DOUBLE down.
CREATE TEMP MACRO period(time, seconds) AS floor(time / seconds)::BIGINT;

-- The index in `stats.fading.STAGES` of a page or a week that is counted from 1.
CREATE TEMP MACRO stage(number) AS 0{% for last in last_of_stages %} + (number > {{ last }})::INTEGER{% endfor %};

-- What two systems are most likely to agree on, of one id.
CREATE TEMP MACRO spelling(id) AS lower(trim(id));

-- A row's place in the log is the number of its file, and then its number in that file.
CREATE TEMP MACRO file_of(place) AS place >> 32;
CREATE TEMP MACRO row_of(place) AS place & 4294967295;
CREATE TEMP MACRO place_of(file, row) AS (file::BIGINT << 32) + row;

-- It puts impressions in an order that depends on nothing but their ids: for samples, and among equal times.
CREATE TEMP MACRO key_of(id) AS (md5_number(id) >> 96)::UINTEGER;

-- The items at these indexes of an impression's `page` or `rivals`.
CREATE TEMP MACRO items_at(indexes, rankings, pinned) AS
    list_select(flatten(rankings) || pinned, list_transform(indexes, lambda index: index + 1));
