CREATE TABLE users (
  id numeric(20) PRIMARY KEY, banned bool, bio text, created_at timestamp NOT NULL DEFAULT now() - interval '1 year'
);
CREATE TABLE posts (
  id numeric PRIMARY KEY, author_id numeric(20) NOT NULL, forum_id int NOT NULL, private bool NOT NULL DEFAULT false,
  removed bool NOT NULL DEFAULT false, deleted_at timestamp, created_at timestamp NOT NULL DEFAULT now()
);
CREATE TABLE votes (
  id serial PRIMARY KEY, user_id numeric(20) NOT NULL REFERENCES users ON DELETE CASCADE,
  post_id numeric NOT NULL REFERENCES posts ON DELETE CASCADE, value int NOT NULL,
  created_at timestamp NOT NULL DEFAULT now(), UNIQUE (user_id, post_id)
);
ALTER TABLE votes REPLICA IDENTITY FULL;
INSERT INTO users SELECT generate_series(1, 80);
