import { status } from "./widgets.js";

/**
 * Its latest attempt failed.
 * @param {Api.Webhook} webhook
 */
export const isFailing = (webhook) => (webhook.last_failed_at ?? "") > (webhook.last_delivered_at ?? "");

/** @param {Api.Webhook} webhook */
export const webhookStatus = (webhook) => status(webhook.paused ? "paused" : isFailing(webhook) ? "failing" : "active");
