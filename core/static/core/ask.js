// Posts to a view of core/admin/json_views.py. It never throws: a failure comes back as {problem}.
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const asker = (urls, unreachable) => async (name, question, options = {}) => {
  const token = document.querySelector("[name=csrfmiddlewaretoken]").value;
  const headers = { "Content-Type": "application/json", "X-CSRFToken": token };
  try {
    const signal = AbortSignal.timeout(30000);
    const reply = await fetch(urls[name], { method: "POST", headers, body: JSON.stringify(question), signal, ...options });
    return await reply.json();
  } catch {
    return { problem: unreachable, unreachable: true };
  }
};
