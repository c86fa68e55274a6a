-- The functions over the mark, as templates. A blank line separates one from the next.
-- $mark holds the last position handed out. $jumps is odd while someone is moving it by more than
-- one, which takes a read and a write: a lock keeps jumpers apart, and a plain nextval that ran
-- between the two is thrown away. If a jumper dies, $jumps stays odd until the next one is done.

-- Returns "start end worker now_ms layout". A floor past the horizon is ignored.
-- The caller must end the transaction, or roll back to a savepoint, to release the lock.
-- Not PL/pgSQL, which takes a new connection twice as long to load.
CREATE OR REPLACE FUNCTION $schema.django_snowflake_raise_mark(lowest bigint, size bigint)
RETURNS text LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$$$
    SELECT pg_advisory_xact_lock($lock, 0);
    SELECT CASE WHEN nextval($jumps) % 2 = 0 THEN nextval($jumps) END;
    SELECT concat_ws(' ', start, stop, $worker, now_ms, $fingerprint)
    FROM (SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint, nextval($mark))
            AS found (now_ms, mark),
        LATERAL (SELECT least((now_ms + $horizon_ms - $epoch) / $tick_ms, $end_tick) * $per_tick)
            AS horizon (horizon),
        LATERAL (SELECT greatest(
            mark, CASE WHEN lowest <= greatest(horizon, mark + 2 * $per_tick) THEN lowest END
        )) AS start (start),
        LATERAL (SELECT least(
            start + greatest(size, 1), greatest(horizon, start + $per_tick), $end_position
        )) AS stop (stop)
    WHERE CASE WHEN setval($mark, greatest(start, stop - 1)) >= 0 THEN nextval($jumps) > 0 END
$$$$

-- The same, with the lock released on return. The sequences keep their new values.
CREATE OR REPLACE FUNCTION $schema.django_snowflake_grant(lowest bigint, size bigint)
RETURNS text LANGUAGE plpgsql AS $$$$
DECLARE
    granted text;
BEGIN
    granted := $schema.django_snowflake_raise_mark(lowest, size);
    RAISE SQLSTATE 'SF000';
EXCEPTION WHEN SQLSTATE 'SF000' THEN
    RETURN granted;
END
$$$$

CREATE OR REPLACE FUNCTION $schema.django_snowflake_next_id()
RETURNS bigint LANGUAGE plpgsql AS $$$$
DECLARE
    jumps bigint := pg_sequence_last_value($jumps);
    place bigint := nextval($mark);
    due bigint := floor((date_part('epoch', clock_timestamp()) * 1000 - $epoch) / $tick_ms);
BEGIN
    IF (place >> $sequence_bits >= greatest(due, $first_dated_tick)
        AND jumps & 1 = 0 AND jumps = pg_sequence_last_value($jumps)) IS NOT TRUE
    THEN
        -- From a varying sequence number, or `id % n` would be lopsided at low traffic.
        place := greatest(due, $first_dated_tick) * $per_tick + (hashint8(due) & $quarter_mask);
        place := split_part($schema.django_snowflake_grant(place, 1), ' ', 1);
    ELSIF place & $sequence_mask = 0 THEN
        -- A burst that has outrun the clock waits for it, but briefly: it may have stepped back.
        PERFORM pg_sleep(
            least(((place >> $sequence_bits) - due) * $tick_ms - $borrow_ms, $pause_ms) / 1000.0
        );
    END IF;
    RETURN ((place >> $sequence_bits) << $time_shift) | $worker_bits
        | ((place & $sequence_mask) << $sequence_shift);
END
$$$$
