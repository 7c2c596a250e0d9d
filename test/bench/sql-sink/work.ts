import mysql from 'mysql2/promise';
import { mysqlGuard } from 'splashdown/sql';

// The pool and the statement that both sides share.

export const guard = mysqlGuard(
  mysql.createPool({ uri: process.env.DATABASE_URL, connectionLimit: Number(process.env.POOL_SIZE) }),
);

export const insert = (db, orders) =>
  db.query('INSERT INTO payments (order_id, user_id, cents) VALUES ?', [
    orders.map(({ orderId, userId, cents }) => [orderId, userId, cents]),
  ]);
