CREATE TYPE visibility AS ENUM ('Public', 'LocalOnly');
CREATE TABLE person (id int PRIMARY KEY, banned bool NOT NULL DEFAULT false, ban_expires timestamptz);
CREATE TABLE community (
  id int PRIMARY KEY, visibility visibility NOT NULL DEFAULT 'Public', hidden bool NOT NULL DEFAULT false,
  removed bool NOT NULL DEFAULT false, deleted bool NOT NULL DEFAULT false
);
CREATE TABLE post (
  id int PRIMARY KEY, name varchar(200) NOT NULL DEFAULT 'A "title"', body text, creator_id int NOT NULL,
  community_id int NOT NULL, removed bool NOT NULL DEFAULT false, deleted bool NOT NULL DEFAULT false,
  published timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE comment (
  id int PRIMARY KEY, creator_id int NOT NULL, post_id int NOT NULL REFERENCES post ON DELETE CASCADE,
  content text NOT NULL DEFAULT E'Two\nlines', removed bool NOT NULL DEFAULT false,
  deleted bool NOT NULL DEFAULT false, published timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE post_like (
  post_id int REFERENCES post ON DELETE CASCADE, person_id int REFERENCES person ON DELETE CASCADE,
  score smallint NOT NULL, published timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (person_id, post_id)
);
CREATE TABLE comment_like (
  person_id int REFERENCES person ON DELETE CASCADE, comment_id int REFERENCES comment ON DELETE CASCADE, post_id int,
  score smallint NOT NULL, published timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (person_id, comment_id)
);
INSERT INTO person SELECT generate_series(1, 80);
INSERT INTO community SELECT generate_series(1, 5);
